"""`python -m powersim`."""

from powersim.cli import main

if __name__ == "__main__":
    main()
