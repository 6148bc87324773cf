// Talking to the service. URLs are relative, so the console also works under a proxy's prefix.

import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";

const TOKEN_KEY = "oddlink-token";
const PATIENCE_MS = 30_000;

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY),
  set(value, lasting) {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
    if (value) (lasting ? localStorage : sessionStorage).setItem(TOKEN_KEY, value);
  },
};

export class Failure extends Error {
  /** `status` is 0 where no answer came. */
  constructor(message, status) {
    super(`${message[0].toUpperCase()}${message.slice(1)}.`);
    this.status = status;
    this.passing = status === 0 || status === 429 || status >= 500;
  }
}

export async function call(path, { method = "GET", body, bearer = token.get() } = {}) {
  let response, answer;
  try {
    response = await fetch(path, {
      method,
      headers: {
        ...(bearer && { Authorization: `Bearer ${bearer}` }),
        ...(body && { "Content-Type": "application/json" }),
      },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    throw new Failure("the service does not answer", 0);
  }
  if (!response.ok) throw new Failure(answer.error ?? `the answer was ${response.status}`, response.status);
  return answer;
}

export function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return `${path}?${new URLSearchParams(pairs.filter(([, value]) => value || value === 0))}`;
}

/**
 * `{data, error}` of a path, fetched anew whenever it or `version` changes. One request runs at a time, so a slow
 * service is not buried. The last data stays until there is newer, and through an outage.
 */
export function useGet(path, version) {
  const [state, setState] = useState({});
  const job = useRef({}).current;
  useEffect(() => {
    job.next = path;
    if (job.running) return;
    job.running = true;
    (async () => {
      while (job.next) {
        const asked = job.next;
        job.next = null;
        try {
          setState({ data: await call(asked), asked });
        } catch (error) {
          setState((old) => ({ error, asked, data: error.passing && old.asked === asked ? old.data : undefined }));
        }
      }
      job.running = false;
    })();
  }, [path, version]);
  return state;
}

/** A number that grows every so often, while the page can be seen. */
export function useTicks(milliseconds) {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTicks((before) => before + 1), milliseconds);
    return () => clearInterval(timer);
  }, [milliseconds]);
  return ticks;
}

/**
 * The graph or set of series on show: `name`, `ofSeries`, `base` (its routes), `link(parts, query)`, `status`, `ticks`,
 * `version` (it changes when its incidents may have) and `act(method, path, body)`.
 */
export const Scope = createContext();

/** As `useGet`, under the scope's routes and following its changes. */
export function useLive(path, query = {}) {
  const { base, version } = useContext(Scope);
  return useGet(path && withQuery(`${base}/${path}`, query), version);
}

/** `[run, {busy, error}]`. `run` takes what `act` takes, and says whether it worked. */
export function useAction() {
  const { act } = useContext(Scope);
  const [state, setState] = useState({});
  async function run(...request) {
    setState({ busy: true });
    try {
      await act(...request);
    } catch (error) {
      const advice = error.status === 403 ? " Sign out, and give one that has it." : "";
      setState({ error: error.message + advice });
      return false;
    }
    setState({});
    return true;
  }
  return [run, state];
}
