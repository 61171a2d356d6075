from zugzero.cli import main

main()
