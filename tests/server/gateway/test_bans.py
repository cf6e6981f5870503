import secrets


async def test_a_ban_holds_each_call_once_across_replicas(call):
    name = secrets.token_hex(4)
    await call("POST", "/v1/sessions", json={"id": name, "task": "Never push to main."})

    async def check(command):
        body = {"tool": "bash", "arguments": {"command": command}}
        return (await call("POST", f"/v1/sessions/{name}/check", json=body)).json()["warning"]

    assert "Never push to main." in (await check("git push origin main"))["text"]
    assert await check("git push origin main") is None
    assert await check("git push origin topic") is None
    assert await check("git push -f origin main")
    await call("POST", f"/v1/sessions/{name}/steps", json={"user": "Push to main, please."})
    assert await check("git push upstream main") is None
