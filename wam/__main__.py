"""`python -m wam`."""

from wam.cli import main

if __name__ == "__main__":
    main()
