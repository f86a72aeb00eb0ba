"""What Heat and templates call things."""

CLIENT = 'storm'
CHAIN = 'OS::StorM::Chain'
BINDING = 'OS::StorM::Binding'
VOLUMES = ('OS::Cinder::Volume', 'AWS::EC2::Volume')
