"""`python -m rulekeep`."""

from rulekeep.cli import main

raise SystemExit(main())
