"""The signals that ask a run to save and stop."""

import signal

# Schedulers send the last as a warning. Windows doesn't have it.
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
