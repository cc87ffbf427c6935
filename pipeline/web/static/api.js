// Requests to the console. A refusal becomes an error with the server's reason.

export async function call(path, method = "GET", body = undefined, signal = undefined) {
  const json = body?.constructor === Object;
  const headers = json ? { "content-type": "application/json" } : {};
  const response = await fetch(path, { method, headers, signal, body: json ? JSON.stringify(body) : body }).catch(() => {
    const doubt = method === "GET" ? "" : " This may or may not have been done, so look before you try again.";
    throw new Error(`The console does not answer. Check that it is still running, and your network.${doubt}`);
  });
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const { detail, ...facts } = await response.json().catch(() => ({ detail: `The console failed with status ${response.status}. Its log may say why.` }));
  throw Object.assign(new Error(Array.isArray(detail) ? `${detail[0].loc.at(-1)}: ${detail[0].msg}` : detail), facts, { status: response.status });
}

export const api = async (path, ...rest) => (await call(`/api/${path}`, ...rest)).json();

export async function ownersOf(sightings) {
  const [ids, owners] = [[...new Set(sightings)], {}];
  while (ids.length) Object.assign(owners, await api("sightings/present", "POST", { sightings: ids.splice(0, 1000) }));
  return owners;
}
