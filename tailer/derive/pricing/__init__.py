"""What tokens cost: the price lists, and learning a price that they lack."""
