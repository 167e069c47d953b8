"""`python -m rgcv_framework` is the command `rgcv`."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="rgcv")
