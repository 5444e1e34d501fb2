"""Starts a worker."""

import signal

if __name__ == "__main__":
    # Ctrl+C reaches every process of a terminal, even during the slow import below. It is for the
    # server, which then ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    from app.workers.process import main

    main()
