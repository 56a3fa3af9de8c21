"""The command line: each module parses, calls the library and prints."""


def run() -> None:
    """The command's entry point. Ctrl-C gives no traceback, even while the rest is being imported."""
    try:
        from stegvox.cli.main import main

        main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
