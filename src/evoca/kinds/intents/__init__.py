"""Intents: "when X, do Y". They wait for a message, an event or a time, and then fall due."""
