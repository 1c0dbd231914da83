"""OpenAI's dialect: prompts, requests, model rules, answers, prices and the client."""
