"""Have a language model read turns. It only points at text; code checks every quote."""
