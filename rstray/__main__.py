from rstray.cli.main import main

raise SystemExit(main())
