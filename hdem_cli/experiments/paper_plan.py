PER_EVENT_STEPS = {"first_steps": 40, "iterations": 4, "steps": 10}
