"""The command line of Faros's airbyte-local: `graphferry --src … --dst …`."""
