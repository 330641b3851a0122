from runwake.cli import main

main()
