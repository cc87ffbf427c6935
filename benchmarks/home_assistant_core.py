"""The other end of home_assistant.py, for Home Assistant's own Python.

It reads the broker's login, prints its version once it is connected, waits for a line, and prints all states.
"""

import asyncio
import json
import socket
import sys
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, const, core, loader, setup


async def main():
    login, hass = json.loads(input()), core.HomeAssistant(sys.argv[1])
    Path(sys.argv[1], "configuration.yaml").touch()
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    with socket.create_server(("127.0.0.1", 0)) as free:
        http = {"http": {"server_host": "127.0.0.1", "server_port": free.getsockname()[1]}}
    assert await setup.async_setup_component(hass, "http", http)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        data={"broker": "127.0.0.1", "protocol": "5", **login},
        options={},
        source="user",
        title="test",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    hass.set_state(core.CoreState.running)
    await asyncio.sleep(8)
    print(const.__version__, flush=True)
    await hass.async_add_executor_job(input)
    print(json.dumps({state.entity_id: state.state for state in hass.states.async_all()}))
    await hass.async_stop(force=True)


asyncio.run(main())
