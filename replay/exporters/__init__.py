"""What a home holds, in forms that other tools read."""
