"""Seeded damage to sample inputs."""


def mutate(generator, samples):
    """One of the samples, with a few bytes changed, dropped, or spliced in from another."""
    data = bytearray(generator.choice(samples))
    for _ in range(generator.randint(1, 3)):
        donor = generator.choice(samples)
        at, start = generator.randint(0, len(data)), generator.randint(0, len(donor))
        insertion = generator.choice([b"", generator.randbytes(1), donor[start : start + generator.randint(1, 12)]])
        data[at : at + generator.randint(0, 3)] = insertion
    return bytes(data)
