"""The GraphQL APIs that graphferry speaks, all behind `interface.Graph`."""
