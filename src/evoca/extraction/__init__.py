"""What a turn says, found by rule with no model. Each rule is a pure function of one text."""
