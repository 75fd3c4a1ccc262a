apiVersion: 1
providers:
  - name: cleanpoint
    type: file
    options:
      path: /etc/cleanpoint/dashboards
