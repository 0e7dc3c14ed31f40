"""What a kernel computes with: types, integers, index expressions and tiles."""
