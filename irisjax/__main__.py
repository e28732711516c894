from irisjax.cli import main

main()
