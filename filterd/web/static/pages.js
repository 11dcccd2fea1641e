// Fetch one of the dashboard's own pages, to take a part from it. Throws what went wrong.
export async function fetchPage(address, options) {
  const response = await fetch(address, options);
  if (new URL(response.url).pathname === "/login") {
    location.reload();
    throw new Error("your login has ended");
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error((page.querySelector("#cause") ?? page.body).textContent);
  return page;
}
