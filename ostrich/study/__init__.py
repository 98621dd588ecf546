"""What the user asked for: settings, the sheet, and one task for each slide."""
