import sys

from lungsdk.cli import main

sys.exit(main())
