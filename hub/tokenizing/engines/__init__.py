"""Fast batch tokenizers that give exactly the reference tokenizer's ids. `encoder` chooses among them."""
