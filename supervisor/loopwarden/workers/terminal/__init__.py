"""The terminal driver: the interactive `claude` UI on a pty, which a person can join."""

from loopwarden.workers.terminal.worker import TerminalWorker

LIMITATION = (
    "With the terminal driver, a Stop hook's clearContext is read from Claude Code's debug log. "
    "It works for command hooks, and not for hooks of the http, prompt or agent type. "
    "On a release that logs hooks differently it acts as an ordinary block, and the run's log says so."
)

__all__ = ["LIMITATION", "TerminalWorker"]
