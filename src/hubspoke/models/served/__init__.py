"""A generative model behind a server of OpenAI's chat protocol."""
