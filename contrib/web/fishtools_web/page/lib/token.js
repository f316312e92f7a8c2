// The token arrives in the link's fragment, and leaves the address bar at once.

// Under a proxy, several servers can share one origin.
const KEY = `fishtools.token:${location.pathname}`;

export function takeToken() {
  const given = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (!given) return;
  keepToken(given);
  history.replaceState(null, "", `${location.pathname}#/`);
}

/** @param {string} token */
export const keepToken = (token) => localStorage.setItem(KEY, token);

export const currentToken = () => localStorage.getItem(KEY) ?? "";
