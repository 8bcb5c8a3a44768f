"""The Worker protocol and its drivers."""
