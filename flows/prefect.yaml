# `dante deploy` applies this file, after it has made the work pools, and adds the parameters.
name: dante

# DANTE is installed on every worker, so there is no code to fetch.
pull: []

deployments:
  - name: poll
    entrypoint: dante.flows.poll.poll
    work_pool: {name: dante-cpu}
    schedules: [{slug: regular, interval: 3600}]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}

  - name: release
    entrypoint: dante.flows.release.release
    work_pool: {name: dante-cpu}

  - name: embed
    entrypoint: dante.flows.scan.embed
    work_pool: {name: dante-gpu}

  - name: audit
    entrypoint: dante.flows.audit.audit
    work_pool: {name: dante-cpu}
    schedules: [{slug: regular, cron: "0 3 * * 0"}]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
