"""Deployments: services that run in the background and are replaced without losing a request.

The builder's side is `commands` and `watching`. It talks over `control` to one `supervisor` process for each
deployment, whose `deployment` moves the published `listeners` from one `instance` of the program to the next.
A systemd `unit` may start that process, which then takes the last version from its `store`.
"""
