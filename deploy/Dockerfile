# The console and the watcher. Build it from the repository's root.
FROM python:3.13-slim
COPY pyproject.toml constraints.txt README.md LICENSE langgraph.json .env.example /src/
COPY signoff /src/signoff
COPY reviewer_ui /src/reviewer_ui
COPY graphs /src/graphs
RUN pip install --no-cache-dir -c /src/constraints.txt /src
RUN useradd --create-home signoff
USER signoff
WORKDIR /home/signoff
RUN mkdir .local
EXPOSE 8501
CMD ["signoff", "console", "--host", "0.0.0.0", "--no-browser"]
