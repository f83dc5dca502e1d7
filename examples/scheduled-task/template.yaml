AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Starts one Fargate task for each Run Due event of one agentkeep agent.

Parameters:
  EventBusName:
    Type: String
    Description: The agentkeep stack's output of this name.
  ServiceUrl:
    Type: String
    Description: The URL of the agentkeep service, with its stage.
  AgentName:
    Type: String
  TokenSecretArn:
    Type: String
    Description: A Secrets Manager secret that holds a token with the role `agent` for that agent.
  Image:
    Type: String
    Description: An image that has the agent and the agentkeep command.
  Command:
    Type: String
    Description: What starts the agent in that image. A shell runs it, inside `agentkeep run`.
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Subnets with a way out to the service, through a NAT gateway or with AssignPublicIp.
  SecurityGroup:
    Type: AWS::EC2::SecurityGroup::Id
  AssignPublicIp:
    Type: String
    AllowedValues: [ENABLED, DISABLED]
    Default: DISABLED

Resources:
  Cluster:
    Type: AWS::ECS::Cluster

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: ecs-tasks.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy
      Policies:
        - PolicyName: token
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref TokenSecretArn

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "1024"
      Memory: "2048"
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      ContainerDefinitions:
        - Name: agent
          Image: !Ref Image
          # --scheduled asks about the freeze again, since sync may have turned red while the task was starting.
          EntryPoint: [agentkeep, run, --scheduled, --workspace, /home/developer, --, sh, -c]
          Command:
            - !Ref Command
          StopTimeout: 120 # time to save after SIGTERM
          Environment:
            - Name: AGENTKEEP_URL
              Value: !Ref ServiceUrl
            - Name: AGENTKEEP_AGENT
              Value: !Ref AgentName
          Secrets:
            - Name: AGENTKEEP_TOKEN
              ValueFrom: !Ref TokenSecretArn
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-group: !Ref Logs
              awslogs-region: !Ref AWS::Region
              awslogs-stream-prefix: run

  NotStarted:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  # A rule could start the task by itself, but then an event that comes twice would start two.
  Starter:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.13
      Architectures: [arm64]
      Handler: index.handler
      Timeout: 30
      DeadLetterQueue:
        Type: SQS
        TargetArn: !GetAtt NotStarted.Arn
      Environment:
        Variables:
          CLUSTER: !Ref Cluster
          TASK: !Ref Task
          SUBNETS: !Join [",", !Ref Subnets]
          SECURITY_GROUP: !Ref SecurityGroup
          PUBLIC_IP: !Ref AssignPublicIp
      Policies:
        - Statement:
            - Effect: Allow
              Action: ecs:RunTask
              Resource: !Ref Task
              Condition:
                ArnEquals:
                  ecs:cluster: !GetAtt Cluster.Arn
            - Effect: Allow
              Action: iam:PassRole
              Resource: !GetAtt ExecutionRole.Arn
      Events:
        RunDue:
          Type: EventBridgeRule
          Properties:
            EventBusName: !Ref EventBusName
            Pattern:
              source: [agentkeep]
              detail-type: [Run Due]
              detail:
                agent:
                  - !Ref AgentName
      InlineCode: |
        import json
        import os

        import boto3


        def handler(event, context):
            run = event["detail"]
            variables = {
                "AGENTKEEP_RUN_ID": run["run_id"],
                "AGENTKEEP_SCHEDULE": run["schedule"],
                "AGENTKEEP_DUE_AT": run["due_at"],
                "AGENTKEEP_INPUT": json.dumps(run["input"], ensure_ascii=False),
            }
            environment = [{"name": name, "value": value} for name, value in variables.items()]
            answer = boto3.client("ecs").run_task(
                clientToken=run["run_id"],  # ECS starts one task for one token
                cluster=os.environ["CLUSTER"],
                taskDefinition=os.environ["TASK"],
                launchType="FARGATE",
                networkConfiguration={
                    "awsvpcConfiguration": {
                        "subnets": os.environ["SUBNETS"].split(","),
                        "securityGroups": [os.environ["SECURITY_GROUP"]],
                        "assignPublicIp": os.environ["PUBLIC_IP"],
                    }
                },
                overrides={"containerOverrides": [{"name": "agent", "environment": environment}]},
            )
            if answer["failures"]:
                raise RuntimeError(f"Run {run['run_id']} did not start: {answer['failures']}")

Outputs:
  NotStartedQueueUrl:
    Description: Events whose task could not be started.
    Value: !Ref NotStarted
