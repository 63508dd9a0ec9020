document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

SwaggerUIBundle({
  domNode: document.body.appendChild(document.createElement("main")),
  url: "openapi.json",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  showExtensions: true,
  // The default sends the document's address to another host.
  validatorUrl: null,
});
