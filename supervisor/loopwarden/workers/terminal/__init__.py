from loopwarden.workers.headless import HeadlessWorker as TerminalWorker

__all__ = ["TerminalWorker"]
