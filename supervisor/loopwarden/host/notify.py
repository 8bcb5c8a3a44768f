"""Sends one notification through Apprise. It runs as a process of its own, so it cannot disturb a run."""

import json
import sys

if __name__ == "__main__":
    try:
        from apprise import Apprise
    except ImportError:
        sys.exit("notify.urls needs Apprise: install loopwarden with its `notify` extra")
    # The addresses hold tokens, so they come on stdin and never on a command line.
    notice = json.load(sys.stdin)
    sender = Apprise()
    if not sender.add(notice["urls"]):
        sys.exit("Apprise does not understand one of notify.urls")
    if not sender.notify(title=f"loopwarden: {notice['event']}", body=notice["message"]):
        sys.exit("Apprise could not deliver it")
