"""Street scenes: the sentences that say what road users do, and finding clips by them."""
