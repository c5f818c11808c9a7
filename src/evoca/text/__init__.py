"""Text without storage: terms, dates, token counts, quoting and redaction."""
