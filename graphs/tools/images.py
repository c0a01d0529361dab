"""Pictures, through OpenAI's image API."""

from langchain.tools import ToolException, tool

from graphs.providers import PROVIDERS
from graphs.settings import GraphSettings
from graphs.tools import web


@tool(response_format="content_and_artifact")
def openai_dalle(query: str) -> tuple[str, dict[str, str]]:
    """Draw a picture from a description, and show it to the user."""
    openai, service = PROVIDERS["openai"], "Image generation"
    answer = web.ask(
        service,
        web.address(openai.url_name, openai.base_url, "/images/generations"),
        key_name=openai.key_name,
        patience=12,
        headers={"Authorization": f"Bearer {web.key(service, openai.key_name)}"},
        json={"model": GraphSettings().image_model, "prompt": query, "size": "1024x1024"},
    )
    match answer:
        case {"data": [{"b64_json": str(data)}, *_]} if data:
            # An artifact stays in the thread for any console to show, and is not sent to the model.
            picture = {"type": "image", "mime_type": "image/png", "base64": data}
            return "The picture was drawn and is shown to the user.", picture
    raise ToolException(f"{service} returned no picture.")
