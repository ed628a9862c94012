"""Report tokens and cost: by period or group, by five-hour window, and the outcomes of tool calls."""
