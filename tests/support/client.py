"""The data API as an application calls it, at any address."""

from urllib.parse import quote

import httpx


def path(*segments):
    # HTTP clients drop the segments "." and ".." unless they are encoded.
    return "".join("/" + quote(str(segment), safe="").replace(".", "%2E") for segment in segments)


def ids_of(answer):
    return [one["item"] for one in answer["items"]]


class Client:
    """Without `keep_alive` each request opens a connection, and so may reach another worker."""

    def __init__(self, url, key, keep_alive=True):
        headers = {"Authorization": f"Bearer {key}"} | ({} if keep_alive else {"Connection": "close"})
        self.http = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def call(self, method, *segments, body=None, **params):
        """Return the JSON of an answer that has to succeed."""
        response = self.http.request(method, path(*segments), json=body, params=params or None)
        assert response.status_code == 200, f"{method} {segments}: {response.status_code} {response.text}"
        return response.json()

    def get(self, *segments, **params):
        return self.call("GET", *segments, **params)

    def post(self, *segments, body):
        return self.call("POST", *segments, body=body)

    def delete(self, *segments):
        return self.call("DELETE", *segments)["deleted"]

    def rate(self, user, item, rating, **more):
        return self.post("ratings", body={"user": user, "item": item, "rating": rating} | more)

    def rate_all(self, rows):
        return self.post("ratings", body=[{"user": u, "item": i, "rating": r} for u, i, r in rows])

    def see(self, user, item, **more):
        return self.post("seen", body={"user": user, "item": item} | more)

    def patch(self, item, **fields):
        return self.call("PATCH", "items", item, body=fields)

    def predict(self, user, item):
        return self.get("predict", user, item)

    def recommend(self, user, **options):
        return ids_of(self.get("recommend", user, **options))

    def ratings_of(self, user):
        """Return the user's ratings by item, from all pages."""
        found, cursor = {}, {}
        while True:
            page = self.get("users", user, "ratings", **cursor)
            found |= {one["item"]: one["rating"] for one in page["ratings"]}
            if page["next_cursor"] is None:
                return found
            cursor = {"cursor": page["next_cursor"]}

    def version(self):
        return self.predict("anybody", "anything")["model_version"]
