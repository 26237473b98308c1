"""A run of the service: `graphferry`, with more variables on its standard input.

/proc shows the environment that a process started with, and a job can read files.
"""

import json
import os
import sys

from local_cli.main import main

if __name__ == "__main__":
    os.environ.update(json.load(sys.stdin))
    main()
