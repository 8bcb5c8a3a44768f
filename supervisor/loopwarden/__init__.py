"""A supervisor for unattended Claude Code work. Every module is private: use the command."""
