"""From logits to scores, alerts, implicated neighbors and incidents."""
