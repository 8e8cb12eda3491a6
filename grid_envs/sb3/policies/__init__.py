"""Our policies and features extractors for SB3."""
