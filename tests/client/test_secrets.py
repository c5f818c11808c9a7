def test_secrets_and_private_text_are_left_out(scope):
    receipt = scope.remember(
        "<private>Ill.</private> DB_PASSWORD=hunter2", metadata={"pwd": "a1b2"}
    )
    record = scope.get(receipt.id)
    assert receipt.redacted
    assert record.text == "[redacted private text] DB_PASSWORD=[redacted secret]"
    assert record.metadata == {"pwd": "[redacted secret]"}
