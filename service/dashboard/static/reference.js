document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

// Only the page knows the prefix below which a proxy serves it.
const servers = [{ url: new URL(".", location).href.slice(0, -1) }];
const description = await (await fetch("openapi.json")).json();

SwaggerUIBundle({
  domNode: document.body.appendChild(document.createElement("main")),
  spec: { ...description, servers },
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  showExtensions: true,
  // The default sends the document's address to another host.
  validatorUrl: null,
});
