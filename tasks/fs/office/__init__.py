"""Rules that real work has. Each is written as a plug-in would be, and joins a catalogue only when named."""
