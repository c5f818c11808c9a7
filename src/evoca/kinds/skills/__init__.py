"""Skills: procedures in Markdown that are proposed, approved, scored and rolled back."""
