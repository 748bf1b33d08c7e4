# An autoscaling Ray cluster on AWS. docs/cluster.md says how to start it.
cluster_name: rstray
max_workers: 104
upscaling_speed: 100  # start all the nodes that a job asks for at once
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # a stopped node would still cost its disk
  # Ray's own group opens SSH and nothing else, and lets the nodes reach each other.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it only schedules, so that workers can always scale to zero
    node_config:
      InstanceType: m7i.xlarge
      # EC2 looks up the region's newest Deep Learning Base image. Ray's default is too old.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: rstray-head}
      MetadataOptions: &tokens_only {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  cpu:
    min_workers: 0
    max_workers: 100
    resources: {CPU: 16}
    node_config:
      InstanceType: c7a.4xlarge  # has the int8 and bf16 instructions
      ImageId: *image
      IamInstanceProfile: {Name: rstray-worker}
      MetadataOptions: *tokens_only
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge
      ImageId: *image
      IamInstanceProfile: {Name: rstray-worker}
      MetadataOptions: *tokens_only
      BlockDeviceMappings: *disk

file_mounts:
  ~/rstray: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  - test -d ~/env || (sudo apt-get update && sudo apt-get install --yes python3-venv && python3 -m venv ~/env)
  - grep -q env/bin ~/.bashrc || echo 'export PATH=$HOME/env/bin:$PATH RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
  - cd ~/rstray && ~/env/bin/pip install '.[train]'
head_setup_commands: []
worker_setup_commands: []

# Ray's default for AWS would open the dashboard on every address.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
