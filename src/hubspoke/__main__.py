import sys

from hubspoke.cli.main import main

sys.exit(main())
