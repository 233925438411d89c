from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=1000)
settings.load_profile("seeded")
