const saved = JSON.parse(document.getElementById("saved").textContent);
const listing = document.getElementById("app").appendChild(document.createElement("pre"));
listing.textContent = JSON.stringify(saved ?? (await (await fetch("v1/sessions")).json()), null, 2);
